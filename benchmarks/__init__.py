"""Speed and memory, as ratios within one run. `make bench` and `make soak` run them."""
