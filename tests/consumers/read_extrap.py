"""Prints the laws that Extra-P fits to a file, as JSON: each term's coefficient and its exponents."""

import json
import sys

from extrap.fileio.file_reader.json_file_reader import JsonFileReader
from extrap.modelers.model_generator import ModelGenerator

experiment = JsonFileReader().read_experiment(sys.argv[1])
generator = ModelGenerator(experiment)
generator.model_all()
laws = {"parameters": [parameter.name for parameter in experiment.parameters]}
for (path, metric), model in generator.models.items():
    laws[f"{metric.name} of {path.name}"] = [
        {"coefficient": term.coefficient, **{it.term_type: float(it.exponent) for it in term.simple_terms}}
        for term in model.hypothesis.function.compound_terms
    ]
print(json.dumps(laws))
