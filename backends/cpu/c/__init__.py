"""Writes a `CpuProgram` as C99 on 32-bit limbs.

body        one block's expressions, and their text
words       words of any width, as lists of where each bit is
arithmetic  the operations on those
tables      constant tables
storage     which variables are in the context, and which on the stack
blocks      a block's steps, with its transfers and its storage
names       the user's names, made safe
header      the interface
source      the whole file, with the functions of runtime.c that it calls
"""
