"""What the command line names: .star and .stm files, and the Python behind them."""
