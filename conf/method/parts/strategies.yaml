O: 3                   # strategies; `auto` or a list chooses by THEMES' rule
