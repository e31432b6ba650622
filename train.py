"""The same as the installed `trl-train` command."""

from transitive_rl.cli.train import main

if __name__ == "__main__":
    main()
