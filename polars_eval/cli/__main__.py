from polars_eval.cli import main

main()
