"""What the demo's cows are called."""

HEIFERS = ("Pip", "Sprout", "Button", "Wren")
COWS = """
Bella Clover Daisy Fern Hazel Maple Olive Poppy Acorn Almond Amber Apple Apricot Aspen Aster Barley Bean Berry
Birch Biscuit Blossom Bluebell Bracken Bramble Breeze Brownie Buttercup Caramel Cedar Cherry Chestnut Cinder
Cinnamon Cloud Cocoa Cookie Copper Coral Cowslip Cricket Crocus Dahlia Damson Dandelion Dapple Dawn Dewdrop
Domino Dove Duchess Dusk Ebony Elder Ember Fennel Fig Finch Flax Foxglove Freckles Frost Fudge Ginger Gorse
Harebell Hawthorn Heather Holly Honey Indigo Iris Ivy Jasmine Juniper Lark Laurel Lavender Lilac Lily Linnet
Lupin Magpie Mallow Marble Marigold Meadow Minty Misty Mocha Muffin Myrtle Nettle Nutmeg Oats Opal Pansy Peach
Pearl Pebble Pepper Petal Plum Primrose Pumpkin Quince Raisin Robin Rosemary Rowan Ruby Saffron Sage Snowdrop
Sorrel Star Tansy Thistle Toffee Tulip Violet
"""
