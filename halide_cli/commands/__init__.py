"""One module per subcommand: the only code that knows Hydra or prints."""
