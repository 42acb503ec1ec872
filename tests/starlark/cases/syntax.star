eq([0o17, 0x1F, 0b101, 00, 1., .5, 1e3, 09.5], [15, 31, 5, 0, 1.0, 0.5, 1000.0, 9.5])
eq("\x41\101\u00e9\U0001F600\
", "AAé😀")
eq(r"\n\"", '\\n\\"')
eq(b"\xff\377é", bytes([255, 255, 195, 169]))
eq(rb"\n", bytes([92, 110]))
eq("""a"b""c
""", 'a"b""c\n')
eq(1 + \
   2, 3)
eq(2 + 3 * 4 - 6 // 2, 11)
eq(1 | 6 ^ 3 & 5 << 1, 5)
eq(not 1 == 2 and 0 or "last", "last")
eq(-2 * -3, 6)
eq(0in[1], False)
eq({(1, 2): 3}[1, 2], 3)
eq([x for x in [1] if lambda: 0], [1])
one = 1; two = 2;
---
# Python's keywords and special names are ordinary ones here.
async, await, assert, match, __debug__, __builtins__, größe = range(7)
eq([async, await, assert, match, __debug__, __builtins__, größe], list(range(7)))
---
True = 0
eq(True, 0)
---
def tabs():
	x = 1
        return x
eq(tabs(), 1)
---
x = 1 < 2 < 3  # error: comparisons cannot be chained
---
x = "a" "b"  # error: got a string, want the end of the line
---
x = 1,  # error: want an expression
---
x = y = 1  # error: got '='
---
x = 2 ** 3  # error: got '\*\*'
---
x = {1, 2}  # error: got ',', want ':'
---
x = list(y for y in [])  # error: got 'for'
---
x = f"{1}"  # error: got a string
---
x = 1_000  # error: got _000
---
x = 0755  # error: for octal, start with 0o
---
x = 1e999  # error: invalid number
---
x = "\d"  # error: invalid escape sequence \\d
---
x = "\xff"  # error: non-ASCII escape
---
x = "\ud800"  # error: invalid Unicode code point
---
x = "open  # error: unterminated string
---
x = [1,  # error: '\[' is never closed
---
x = 1 $ 2  # error: unexpected '\$'
---
def f()  # error: want ':'
    pass
---
def f():
pass  # error: want an indented block
---
def f():
    x = 1
      y = 2  # error: unexpected indentation
---
def f():
    x = 1
  y = 2  # error: unindent does not match
---
def f():
    while True:  # error: no while loops
        pass
---
x = None is None  # error: use == instead
---
import os  # error: use load
---
def f(a, a): pass  # error: duplicate parameter: a
---
def f(a = 1, b): pass  # error: required parameter may not follow an optional one
---
def f(*): pass  # error: bare \* must be followed
---
def f(**k, a): pass  # error: may not follow \*\*
---
len(a = 1, 2)  # error: a positional argument may not follow a keyword argument
---
dict(*[], a = 1)  # error: a keyword argument may not follow \*args
---
dict(a = 1, a = 2)  # error: keyword argument a is repeated
---
len([]) = 1  # error: cannot assign
---
def f(x):
    x[1:] = []  # error: cannot assign
---
def f(a, b):
    a, b += 1, 2  # error: cannot use \+=
---
load("m")  # error: at least one name
---
load("m", "_hidden")  # error: private
---
load("m", x = 1)  # error: only string literals
