from herdgate.cli import main

main()
