module cubes

go 1.19
