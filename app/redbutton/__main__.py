from redbutton.cli import main

main()
