"""Tries the choices that a back end offers, and finds those that no other beats.

points     what to try, and what came of it
journal    the finished points on disk, from which an interrupted run resumes
workers    tries points in processes of this machine; `cluster` does so on Dask
results    the front, and its JSON and CSV; `plot` draws it
search     the whole, top to bottom
"""
