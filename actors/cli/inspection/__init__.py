"""What can be learnt from a store alone, beside a live owner. Nothing here prints."""
