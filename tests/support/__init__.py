"""What the tests share: building graphs (net), running them (graphs), reading results (result), commands."""
