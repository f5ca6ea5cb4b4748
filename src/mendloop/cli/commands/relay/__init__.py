from mendloop.cli.groups import PackageGroup

command = PackageGroup(__name__, help="Hand issues back and forth between a planner and an executor, by labels.")
