from roboproctor.cli import main

main()
