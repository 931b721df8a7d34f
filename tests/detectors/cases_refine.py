import numpy as np


def with_few_labels(detector, data):
    """The first tenth of the rows as normal, as every sample's are. One shape compiles once."""
    return detector.fit(data, np.where(np.arange(len(data)) <= len(data) // 10, 0, -1))


def with_a_representation_to_train(detector, data):
    """On a table, SRR takes gradient steps only when it is asked for a representation."""
    if detector.learning_rate != type(detector).learning_rate:
        detector.set_params(representation="goad")
    return detector.fit(data)


def cases(Case):
    return [
        Case("GDE"),
        Case("GMM"),
        Case("Neighbors"),
        Case("OCSVM"),
        Case("GOAD"),
        Case("SRR", {"epochs": 10}, with_a_representation_to_train),
        Case("SPADE", {}, with_few_labels),
    ]
