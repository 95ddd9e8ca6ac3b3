package api

import (
	"fmt"
	"net/url"
	"strings"
)

// SplitURL returns the URLs of a list, of which there is at least one. Wherever a
// controller's URL is given or stored, several may be, with commas between.
func SplitURL(list string) []string { return strings.Split(list, ",") }

// CleanURL checks a controller's URL, or a list, and returns it with no closing slashes.
func CleanURL(list string) (string, error) {
	urls := SplitURL(list)
	for i, text := range urls {
		parsed, err := url.Parse(strings.TrimSpace(text))
		if err != nil || !isBareHTTPS(parsed) {
			return "", fmt.Errorf("cannot use %q as the controller's URL: write it as https://NAME or https://NAME:PORT", text)
		}
		urls[i] = "https://" + parsed.Host
	}
	return strings.Join(urls, ","), nil
}

// isBareHTTPS reports whether a URL has the scheme https and a host, and nothing but a port beside them.
func isBareHTTPS(address *url.URL) bool {
	if address.Scheme != "https" || address.Hostname() == "" || address.User != nil {
		return false
	}
	return strings.Trim(address.Path, "/") == "" && address.RawQuery == "" && address.Fragment == ""
}
