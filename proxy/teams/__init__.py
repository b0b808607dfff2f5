"""Who is asking, and which policy judges them.

yaml_text   YAML as people save it, to plain data with line numbers, at a bounded cost
documents   a file checked against a model, with errors that give file, line and a suggestion
policy      what a team may set; `operator`: what only the operator may
locks       holding a policy to the settings that the operator has locked
team        one team's rulings, by model; `compiling`: from a policy file to those
keys        making and recognising team keys; `keyring`: changing the file of their hashes
folder      the files of a config folder, and noticing that one was saved
loading     from those files to teams, keeping the last good of whatever is broken
schemas     JSON Schemas for editors
registry    `Teams`: what the server asks on every request
"""
