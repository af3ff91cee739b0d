from komnet.cli.main import main

main()
