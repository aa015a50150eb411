package timeline

// ParseFileName gives the instant that a file's name stands for.
func ParseFileName(name string) (Instant, bool) { return parseFileName(name) }
