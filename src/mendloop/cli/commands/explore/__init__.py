from mendloop.cli.groups import PackageGroup

command = PackageGroup(__name__, help="A goal's progress as a graph.")
