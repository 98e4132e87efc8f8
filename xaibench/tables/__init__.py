"""Decision tables: from a DataFrame or a DMN file to a Problem with one rule per row."""
