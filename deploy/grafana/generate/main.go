// Command generate writes the Grafana dashboards. It is no part of the daemon.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
)

//go:generate go run .

const folder = "../dashboards"

func main() {
	files, err := render()
	if err != nil {
		log.Fatal(err)
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(folder, name), data, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// render returns each dashboard's JSON by its file's name.
func render() (map[string][]byte, error) {
	files := map[string][]byte{}
	for name, builder := range map[string]*board{"deletions.json": deletions(), "health.json": health()} {
		built, err := builder.Build()
		if err != nil {
			return nil, err
		}
		for i := range built.Panels {
			built.Panels[i].Panel.Id = new(uint32(i + 1)) // links to a panel need its ID
		}
		// The SDK puts links and annotation switches "inControlsMenu", where newer releases of Grafana
		// hide them or leave them out.
		for i := range built.Links {
			built.Links[i].Placement = nil
		}
		for i := range built.Annotations.List {
			built.Annotations.List[i].Placement = nil
		}
		data, err := json.MarshalIndent(built, "", "  ")
		if err != nil {
			return nil, err
		}
		files[name] = append(data, '\n')
	}
	return files, nil
}
