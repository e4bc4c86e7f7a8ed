from ablation.cli.main import main

main()
