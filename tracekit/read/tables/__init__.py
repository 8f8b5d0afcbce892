"""Events in tables: delimited text, workbooks, Parquet and data frames."""
