package spark

// TryWrite is Write for a writer that faults may fail.
func (s *Session) TryWrite(path, sql string, options ...Options) error {
	return s.try("save", args{"sql": sql, "views": []View{}, "target": writeTarget(path, options)}, nil)
}
