package main

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync"
)

// serve is the database: it hands out rising numbers, and keeps the last in each of some files. Its
// arguments are an address, and the files' names.
func serve(args []string) error {
	addr, files := args[0], args[1:]
	var mu sync.Mutex
	var last int
	for _, name := range files {
		text, _ := os.ReadFile(name) // a copy that is missing or damaged counts for nothing
		n, _ := strconv.Atoi(string(text))
		last = max(last, n)
	}
	http.HandleFunc("POST /take", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		last++
		for _, name := range files {
			if err := save(name, last); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
		}
		fmt.Fprint(w, last)
	})
	return http.ListenAndServe(addr, nil)
}

// save survives a kill. It syncs nothing, which --nemesis power-loss finds.
func save(name string, n int) error {
	if err := os.WriteFile(name+".new", []byte(strconv.Itoa(n)), 0o644); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}
