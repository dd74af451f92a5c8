"""The offline companion: data sets, training, export, herd analysis and reports."""
