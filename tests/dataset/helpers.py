"""Helpers of the dataset tests."""


def read_rows(dataset):
    iterator = dataset.create_tuple_iterator(output_numpy=True)
    return [[value.tolist() for value in row] for row in iterator]


def read_column(dataset, index=0):
    return [row[index] for row in read_rows(dataset)]
