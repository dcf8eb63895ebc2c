"""Proves that a program ends, with one result, under every arbitration.

A command *precedes* another if it is sure to fire first. Only two things make that sure, with
whatever follows from them:

- data: a sender precedes the command that takes its result;
- issue: when a command is issued, the previous command of its entry has fired. That one therefore
  precedes this command and all that are issued later.

The order in which commands are issued, or in which an FU picks them, proves nothing else. The k-th
sender to a slot, in issue order, feeds its k-th taker. A program is accepted if:

1. Issue never stalls for good: a command's senders, and theirs, are issued before the next command
   of its entry. At the end every command has fired and every slot is empty.
2. No operand overtakes another. For each sender S to a slot, with P the previous sender to it and
   T the command that took P's operand, either
   a. T precedes S, or is S, so that the slot is empty; or
   b. P precedes S on the same FU, and T and all that it needs are issued no later than S and all
      that S needs. S may then have to wait for the slot, and blocks its FU while it does.
3. Waiting cannot deadlock. A sender under 2b *needs* the FU of every command that is T or precedes
   T, and does not precede S. No sender needs its own FU, and no senders that can wait at the same
   time need each other's FUs in a ring. A program that keeps to 2a has nothing to show here.
4. Of two accesses to one word of the block memory, or to the polynomial register, of which at
   least one writes, one precedes the other. Two accesses are known to touch different words only
   if their addresses are: constants; stepped from constants by ADD or SUB in counted loops, also
   by way of a word at a constant address; or in ranges that sizes, masks, shifts and offsets bound.

The session and the block are judged apart, since the host waits for each to end.
"""
