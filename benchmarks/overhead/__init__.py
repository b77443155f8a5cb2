"""CPU, throughput, latency, memory and start-up time of cascadegate and its peers, against a stub on loopback."""
