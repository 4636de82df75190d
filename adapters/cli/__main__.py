from latchlog.adapters.cli import main

main()
