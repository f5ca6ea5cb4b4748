from mendloop.cli.main import main

main()
