//! Kafka clients: Java-style properties, key stores, the producer and the range reader.
