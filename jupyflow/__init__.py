"""Write a function for one image or recording, and run it on all of them."""
