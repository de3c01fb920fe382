"""Cases: the record of one fault, from first sight until every item is right, and the watch that follows."""
