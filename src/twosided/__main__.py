from twosided.cli.main import main

main()
