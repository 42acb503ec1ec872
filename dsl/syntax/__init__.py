"""Text to syntax tree. Only `parser` and `words` import lark, and only when first needed."""
