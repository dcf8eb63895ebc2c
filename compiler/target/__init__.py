"""What dfc asks of a back end, and what all back ends share: options, documents, the report."""
