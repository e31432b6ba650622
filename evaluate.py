"""The same as the installed `trl-evaluate` command."""

from transitive_rl.cli.evaluate import main

if __name__ == "__main__":
    main()
