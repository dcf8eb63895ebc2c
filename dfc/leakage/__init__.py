"""`dfc leak`: simulates an image's power, and asks what it gives away. See docs/leakage.md.

`assess` reads top to bottom. A `bench` makes traces from `inputs` and a `power` model, and a
`pool` spreads them over processes. `timing`, `tvla` and `cpa` are the three tests.
"""
