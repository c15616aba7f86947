from polars_eval.reporting.cli import main

main()
