"""The `biped-adapt` command, one module per subcommand."""
