"""What this machine offers: interpreters, GPUs, cores, programs, uv and package indexes."""
