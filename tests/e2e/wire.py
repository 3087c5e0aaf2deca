# SPDX-License-Identifier: GPL-2.0-or-later
"""Protobuf by field number, for programs on grpcio that have no generated code."""


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def pack(*fields):
    """A protobuf message from pairs of a number and a value."""
    data = b""
    for number, value in fields:
        value = value.encode() if isinstance(value, str) else value
        data += varint(number << 3 | 2) + varint(len(value)) + value if isinstance(value, bytes) else \
            varint(number << 3) + varint(value)
    return data


def unpack(data, wanted):
    """The values of one field."""
    def take_varint():
        nonlocal data
        number = shift = 0
        while True:
            byte, data = data[0], data[1:]
            number, shift = number | (byte & 127) << shift, shift + 7
            if byte < 128:
                return number

    values = []
    while data:
        key, value = take_varint(), take_varint()
        if key & 7 == 2:
            value, data = data[:value], data[value:]
        if key >> 3 == wanted:
            values.append(value)
    return values


def texts(data, number):
    return [value.decode() for value in unpack(data, number)]
