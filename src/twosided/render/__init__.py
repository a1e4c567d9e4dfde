"""Results for people and programs: terminal, Markdown, JUnit, HTML and rows."""
