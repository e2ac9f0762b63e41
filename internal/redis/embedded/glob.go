package embedded

// matchGlob matches as Redis does: byte by byte, with *, ?, [a-z], [^a] and
// backslash escapes. Unlike in path.Match, a slash is a byte like any other.
func matchGlob(pattern, text string) bool {
	p, t := 0, 0
	afterStar, starEnd := -1, 0 // only the latest star ever needs to take more
	for t < len(text) {
		if p < len(pattern) && pattern[p] == '*' {
			p++
			afterStar, starEnd = p, t
		} else if width, ok := matchByte(pattern[p:], text[t]); ok {
			p, t = p+width, t+1
		} else if afterStar >= 0 {
			starEnd++
			p, t = afterStar, starEnd
		} else {
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// matchByte matches b against the first term of pattern, and returns that term's width.
func matchByte(pattern string, b byte) (width int, ok bool) {
	switch {
	case pattern == "":
		return 0, false
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, b)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == b
	}
	return 1, pattern[0] == b
}

func matchClass(pattern string, b byte) (width int, ok bool) {
	i := 1
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for ; i < len(pattern) && pattern[i] != ']'; i++ {
		from, to := pattern[i], pattern[i]
		if from == '\\' && i+1 < len(pattern) {
			i++
			from, to = pattern[i], pattern[i]
		} else if i+2 < len(pattern) && pattern[i+1] == '-' {
			i += 2
			to = pattern[i]
		}
		ok = ok || min(from, to) <= b && b <= max(from, to)
	}
	return min(i+1, len(pattern)), ok != negated
}
