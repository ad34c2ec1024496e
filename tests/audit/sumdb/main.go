// Checks a bundle's head, entries and consistency proofs with Go's sumdb packages, and none of the console's code.
// Usage: main KEY BUNDLE [EARLIER-HEAD...]
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type line struct {
	Head   string
	Since  int64
	Index  int64
	Entry  json.RawMessage
	Proof  []tlog.Hash
	Shared int
}

func must[T any](value T, err error) T {
	check("reading", err)
	return value
}

func check(what string, err error) {
	if err != nil {
		log.Fatalf("%s: %v", what, err)
	}
}

// tlog.ParseTree takes only the origin of Go's own log.
func openHead(signed []byte, key note.Verifier) tlog.Tree {
	fields := strings.Split(must(note.Open(signed, note.VerifierList(key))).Text, "\n")
	return tlog.Tree{N: must(strconv.ParseInt(fields[1], 10, 64)), Hash: must(tlog.ParseHash(fields[2]))}
}

func main() {
	key := must(note.NewVerifier(os.Args[1]))
	earlier := map[int64]tlog.Hash{}
	for _, name := range os.Args[3:] {
		old := openHead(must(os.ReadFile(name)), key)
		earlier[old.N] = old.Hash
	}
	var head tlog.Tree
	var proof []tlog.Hash
	entries, extended := 0, 0
	for lines := json.NewDecoder(must(os.Open(os.Args[2]))); ; {
		var next line
		err := lines.Decode(&next)
		if err == io.EOF {
			break
		}
		check("reading", err)
		if next.Head != "" {
			head = openHead([]byte(next.Head), key)
		}
		if next.Entry != nil {
			proof = append(next.Proof, proof[len(proof)-next.Shared:]...)
			check(fmt.Sprint("entry ", next.Index), tlog.CheckRecord(proof, head.N, head.Hash, next.Index, tlog.RecordHash(next.Entry)))
			entries++
		}
		if root, held := earlier[next.Since]; held {
			check(fmt.Sprint("since ", next.Since), tlog.CheckTree(next.Proof, head.N, head.Hash, next.Since, root))
			extended++
		}
	}
	fmt.Println(entries, "entries,", extended, "earlier heads")
}
