"""Tables, diagrams and the HTML page. Reads results and never fits."""
