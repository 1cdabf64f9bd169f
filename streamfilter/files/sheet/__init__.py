"""Find the table in rows of text, as people save them in CSV and Excel."""
