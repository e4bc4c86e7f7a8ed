"""Tables and figures, as HTML, PDF, LaTeX, CSV and Markdown."""
