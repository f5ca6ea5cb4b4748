from mendloop.cli.groups import PackageGroup

command = PackageGroup(__name__, help="The steps of a fix, one at a time, for an agent that drives.")
