"""The way to a git remote, over a path, git://, SSH or HTTP(S). `client.Remote` is the front door."""
