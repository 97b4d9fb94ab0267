//! Vltava's one seam to the machine: sockets, disk, threads, clock and randomness.
