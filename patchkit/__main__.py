from patchkit.cli.main import run

run()
