"""Results, for people: terminal text, Markdown, HTML, tables and figures."""
