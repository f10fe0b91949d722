"""The label model beside its peers: `python -m benchmarks.label_model --data FOLDER`."""
